import faulty_work
import psutil
import pytest

from pyspatial.batch.discovery import Item
from pyspatial.batch.job import Job
from pyspatial.batch.pools import share_cores
from pyspatial.batch.running import Run
from pyspatial.batch.workers import Worker

JOB = Job("", faulty_work.work)


@pytest.fixture
def run(tmp_path):
    def go(names, cores=2):
        run = Run.of("test", [tmp_path / "data"], None, tmp_path / "r", None, cores, False)
        with run.opened() as journal:
            reused = run.work_through(JOB, (Item(str(tmp_path / name), name) for name in names), journal, "")
            return reused, {item.name: summary for item, summary in journal.summaries()}

    return go


def test_a_crash_costs_one_item_which_the_next_run_tries_again(run):
    names = ["a", "dies", "b", "raises", "dies once", *map(str, range(40))]
    summaries = run(names)[1]
    assert list(summaries) == names
    failed = {name: summary["findings"][0] for name, summary in summaries.items() if summary["findings"]}
    assert {name: finding["code"] for name, finding in failed.items()} == {"dies": "crashed", "raises": "crashed"}
    assert "signal 9" in failed["dies"]["message"]
    assert "ZeroDivisionError" in failed["raises"]["message"]
    assert run([name for name in names if name != "dies"])[0] == 43


@pytest.mark.parametrize(("items", "processes", "threads"), [(3, 1, 2), (20, 2, 1)])
def test_few_items_get_threads_and_many_get_processes(run, items, processes, threads):
    metrics = [summary["metrics"] for summary in run(map(str, range(items)))[1].values()]
    assert {metric["threads"] for metric in metrics} == {threads}
    assert len({metric["process"] for metric in metrics}) == processes


def test_the_threads_add_up_to_the_cores():
    assert all(sum(share_cores(cores, items)) == cores for cores in range(1, 70) for items in range(1, 300))


def test_the_rest_of_a_slow_chunk_is_handed_back_and_done(run):
    worker = Worker(1)
    assert len(worker.do_chunk(JOB, [Item("", "slow")] * 5)) <= 2
    worker.close()
    names = ["slow 1", "slow 2", *map(str, range(30))]
    assert [name for name, summary in run(names, cores=1)[1].items() if summary["kind"]] == names


def test_a_worker_ends_with_its_parent(start, wait_until, repository, tmp_path):
    note = tmp_path / "pid"
    parent = start("faulty_work", note, cwd=repository / "tests")
    wait_until(lambda: note.exists() and note.read_text())
    worker = psutil.Process(int(note.read_text()))
    parent.kill()

    def has_ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended)
