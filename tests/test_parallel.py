import threading

from threadpoolctl import threadpool_info

from finecal.parallel import Budget, in_order, one_blas_thread, thread_count


def test_a_schedulers_grant_limits_the_threads(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert thread_count() == 1
    assert thread_count(5) == 5


def test_nested_work_stays_on_its_thread():
    def threads_used(_):
        return {threading.get_ident(), *in_order(lambda _: threading.get_ident(), range(4), 4)}

    assert [len(used) for used in in_order(threads_used, range(3), 2)] == [1, 1, 1]


def test_blas_is_held_until_the_last_holder_lets_go():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with one_blas_thread():
        pass
    before = counts()
    with one_blas_thread():
        with one_blas_thread():
            pass
        assert counts() == {1}
    assert counts() == before


def test_blas_can_be_held_from_another_thread_after_this_one():
    def held(_):
        with one_blas_thread():
            return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    assert held(0) == {1}
    assert list(in_order(held, range(2), 2)) == [{1}, {1}]


def test_a_task_over_the_budget_runs_alone():
    budget, running, seen = Budget(10), [], []

    def task(cost):
        with budget.spend(cost):
            running.append(cost)
            threading.Event().wait(0.01)
            seen.append(list(running))
            running.remove(cost)

    list(in_order(task, [3, 50, 4, 50, 6, 6], 4))
    assert all(len(costs) == 1 or sum(costs) <= 10 for costs in seen)


def test_one_item_starts_no_thread():
    assert list(in_order(lambda _: threading.get_ident(), [0], 4)) == [threading.get_ident()]
