# A stricter gate: a whole point of macro F1, and no loss on accuracy or on the class that matters most.
min_seeds: 10
min_gain: 0.01
floors: {f1: 0.5}
protected_metrics: [accuracy]
protected_labels: [impolite]
