from rashomon.data.synthetic import annotated_corpus


def test_the_seed_fixes_the_corpus():
    assert annotated_corpus(1).equals(annotated_corpus(1)) and not annotated_corpus(1).equals(
        annotated_corpus(2)
    )


def test_planted_groups_do_not_overlap_in_their_mean_rating():
    ratings = annotated_corpus()
    tone = ratings["label"].map({"negative": -1, "neutral": 0, "positive": 1})
    means = tone.groupby([ratings["planted"], ratings["annotator"]]).mean()
    assert means["strict"].max() < means["fair"].min() <= means["fair"].max() < means["lenient"].min()
    assert all(annotator.startswith(group) for group, annotator in means.index)
