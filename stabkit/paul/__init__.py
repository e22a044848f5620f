"""The study of Paul, Verleysen and Dupont (ESANN 2012): its protocol, tables and claims."""

PAPER = "Paul et al. (2012)"
DATASETS = ("alon", "dlbcl", "vantveer", "arrhythmia")
MULTICLASS = "khan"  # the paper has no such data set, but makes a claim about them
STAND_INS = ("planted", "wdbc")  # one wide and one tall data set that need no download
METHODS = ("forest", "bagging", "forest-stumps", "bagging-stumps")
MEASURES = ("bcr", "prediction_stability", "selection_stability")
