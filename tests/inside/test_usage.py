"""A job's work and memory, from what its processes say of themselves."""

from torchrepro.inside.compare.usage import Cost, cost_of


def process(name, life, startup, cpu, peak=100):
    sizes = {"peak": peak, "startup_memory": 60}
    return {"process": name, "life": life, "startup": startup, "cpu": cpu, **sizes}


def test_a_launcher_and_the_imports_of_its_ranks_are_no_work():
    launcher = process("launcher", (0, 20), [(0, 2)], cpu=0.1)
    ranks = [process(rank, (2, 15), [(2, 5), (7, 8)], cpu=9) for rank in "01"]
    assert cost_of([launcher, *ranks]) == Cost(work=9, startup=6, peak=300, startup_memory=180)


def test_workers_that_follow_each_other_do_not_add_up():
    workers = [process(str(start), (start, start + 1), [], cpu=1, peak=70) for start in (1, 3, 5)]
    assert cost_of([process("main", (0, 7), [], cpu=3), *workers]).peak == 170


def test_a_job_that_never_ended_has_no_cost():
    assert cost_of([]) is None
