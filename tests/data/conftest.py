import pandas as pd
import pytest

from rashomon.data.corpus import load_corpus
from rashomon.data.synthetic import annotated_corpus, write_valueeval24
from rashomon.spec.data import Data


@pytest.fixture
def write(tmp_path):
    """Saves text, bytes or a frame in a folder whose name has a space."""

    def write(content, name="ratings.csv"):
        path = tmp_path / "my files" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = content.to_csv(index=False)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load(write):
    return lambda content, **keys: load_corpus(Data(path=str(write(content)), **keys))


@pytest.fixture
def ratings():
    return annotated_corpus(texts=40, annotators=6)


@pytest.fixture
def values(tmp_path):
    write_valueeval24(tmp_path / "values", documents=20)
    return tmp_path / "values"


@pytest.fixture
def examples():
    """All of a corpus's rows in one table, each with its `split` and the list of its `labels`."""

    def examples(corpus):
        tables = []
        for name, split in corpus.splits.items():
            labels = [[corpus.labels[output] for output in row.nonzero()[0]] for row in split.targets]
            tables.append(split.rows.assign(split=name, labels=labels))
        return pd.concat(tables, ignore_index=True)

    return examples
