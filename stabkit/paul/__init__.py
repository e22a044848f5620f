"""The study of Paul, Verleysen and Dupont (ESANN 2012): its protocol, tables and claims."""

PAPER = "Paul et al. (2012)"
DATASETS = ("alon", "dlbcl", "vantveer", "arrhythmia")
MULTICLASS = "khan"  # not the paper's: it tests the remark on more than two classes
STAND_INS = ("planted", "wdbc")  # one wide and one tall data set that need no download
MEASURES = ("bcr", "prediction_stability", "selection_stability")
