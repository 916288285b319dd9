"""Files that wait in the cache while another run works in the user's folder."""

from torchrepro.engine.leftovers import Leftovers


def test_many_single_runs_keep_one_copy_of_a_file_and_lose_none(tmp_path):
    leftovers, project = Leftovers(tmp_path / "cache", "id"), tmp_path / "project"
    project.mkdir()
    for run in "abcd":
        leftovers.retire(run)
        with leftovers.turn(run, run):
            assert not list(project.iterdir())
            for name in ("last.pt", f"{run}.log"):
                (project / name).write_text(run)
                leftovers.note({str(project / name): "made"})
    assert len(list((tmp_path / "cache").rglob("last.pt"))) == 1
    leftovers.put_back()
    kept = {path.name: path.read_text() for path in project.iterdir()}
    assert kept == {"last.pt": "d", **{f"{run}.log": run for run in "abcd"}}
