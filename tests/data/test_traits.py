import json

import pandas as pd
import pytest

from rashomon.data.readers.traits import read_traits
from rashomon.spec.errors import UserError

ANNOTATORS = {"Ann0", "Ann1", "Ann2"}
EXPECTED = [
    {"annotator": "Ann0", "Gender": "Female", "Age": "56"},
    {"annotator": "Ann1", "Gender": "Female", "Age": "34"},
    {"annotator": "Ann2", "Gender": "", "Age": ""},
]


def by_name(prefix):
    traits = [{"Gender": "Female", "Age": 56}, {"Gender": "Female", "Age": "34"}, {"Gender": "nan"}]
    return json.dumps({f"{prefix}{number}": one for number, one in enumerate(traits)})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "annotator,Gender,Age\nAnn0,Female,56\nAnn1,Female,34\nAnn2,,\n"),
        ("a.csv", "Our raters\n\nGender;Age;Worker ID\nFemale;56;Ann0\n female ;34;Ann1\n;;Ann2\n"),
        ("a.json", json.dumps(EXPECTED)),
        ("a.json", "\n".join(map(json.dumps, EXPECTED))),
        ("a_annotators_meta.json", by_name("Ann")),
        ("a_annotators_meta.json", by_name("")),
    ],
)
def test_every_form_of_the_table_gives_the_same_traits(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_traits(tmp_path / name, ANNOTATORS, ["worker_id"]).to_dict("records") == EXPECTED


def test_spellings_of_one_number_are_one_group():
    table = pd.DataFrame({"annotator": sorted(ANNOTATORS), "age": ["34.0", "34", "34"]})
    assert read_traits(table, ANNOTATORS)["age"].tolist() == ["34"] * 3


def test_a_data_frame_keeps_whole_numbers_whole_and_may_name_annotators_in_its_index():
    table = pd.DataFrame({"annotator": sorted(ANNOTATORS), "Gender": ["Female", "Female", None]})
    table = table.assign(Age=[56, 34, None]).set_index("annotator")
    assert read_traits(table, ANNOTATORS).to_dict("records") == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "who,age\nAnn0,56\n", "no column that names the annotators. Call it annotator"),
        ("a.csv", "annotator\nAnn0\n", "Add a column for each trait"),
        ("a.json", '{"Ann0": {"Age": 56},\n}', "line 2: this is not valid JSON"),
    ],
)
def test_a_table_that_will_not_do_is_refused_with_its_cure(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        read_traits(tmp_path / name, ANNOTATORS)


def test_lewidis_own_file_is_read_whole(real_data):
    file = real_data / "lewidi/CSC/CSC_annotators_meta.json"
    traits = read_traits(file, set()).set_index("annotator")
    assert list(traits.index) == list(json.loads(file.read_text()))
    assert traits.loc["Ann0"].tolist() == ["Female", "56"] and traits.loc["Ann839"].tolist() == ["", ""]
