import pyarrow.parquet as pq
import pytest
from tidying import collect_garbage

from rashomon.spec.errors import LostError
from rashomon.tracking.runs import Run
from rashomon.tracking.store import open_store


def test_a_purged_run_is_reported_as_lost_and_a_deleted_one_can_still_be_read(workspace):
    store = open_store()
    run = Run.create(store, name="a")
    workspace.client.delete_run(run.id)
    assert Run.get(store, run.id) == run
    collect_garbage(workspace)
    with pytest.raises(LostError, match=f"Run {run.id} has been deleted"):
        Run.get(store, run.id)


def test_a_missing_artifact_is_reported_as_lost_by_its_name(workspace):
    run = Run.create(open_store(), name="a")
    run.log_text("notes/one.txt", "one")
    with run.file("notes/one.txt") as file:
        assert file.read_text() == "one"
    with pytest.raises(LostError, match=r"notes/two\.txt is missing"), run.file("notes/two.txt"):
        pass
    with pytest.raises(LostError, match="a file in notes is missing"), run.file("notes") as folder:
        pq.ParquetFile(folder / "two.parquet")
    with pytest.raises(FileNotFoundError), run.file("notes"):
        pq.ParquetFile("a file of the user's own.parquet")
