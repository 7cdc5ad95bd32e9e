"""The models that come with the package. A new model is one file and one line here, which the command's help reads."""

BUILT_IN = {
    "hierarchical": "hierarchical:Hierarchical",
    "majority": "majority:MajorityVote",
    "multinomial": "multinomial:Multinomial",
    "dawid-skene": "dawid_skene:DawidSkene",
    "one-coin": "one_coin:OneCoin",
    "naive-bayes": "naive_bayes:NaiveBayes",
    "beewatch-species": "beewatch:BeeWatchSpecies",
    "beewatch-users": "beewatch:BeeWatchUsers",
}
