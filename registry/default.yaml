# What a challenger must show to become @champion. `promote NAME` reads registry/NAME.yaml in the
# caller's folder, then registry/default.yaml; with neither, it applies the values below.
metric: null  # The models' own train.metric.
split: test
count_seen_texts: false
min_new_texts: 30
alpha: 0.05
min_seeds: 5
min_gain: 0.0
floors: {}
protected_metrics: []
protected_labels: []
protected_slices: []
