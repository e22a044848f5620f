"""The study of Paul, Verleysen and Dupont (ESANN 2012), and our additions to it.

The experiments are in notebooks 01 to 04. Here are the parts that they share.
"""

PAPER = "Paul et al. (2012)"
DATASETS = ("alon", "dlbcl", "vantveer", "arrhythmia")
MULTICLASS = "khan"  # not the paper's: it tests the remark on more than two classes
STAND_INS = ("planted", "wdbc")  # one wide and one tall data set that need no download
# The grids on which the published report compares importances, each up to where it levels off.
TREES = "10,20,50,100,200,500,1000,2000,5000,10000"
EXPECTED_TREES = "1,2,5,10,20,50,100"
