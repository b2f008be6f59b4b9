"""The figures of the scheduler's benchmarks that do not depend on the machine."""

import cProfile

from benchmarks import decisions, line, quality


def test_a_mixed_fleet_is_loaded_evenly():
    result = quality.measure(workloads=7)

    assert result.ours.median <= quality.TARGET
    assert result.ours.worst < min(result.baseline.each)


def test_the_last_in_line_is_called_at_once_and_an_idle_line_is_not_woken():
    fleet = line.a_line(groups=3, waiting=60)

    assert (fleet.poll(), line.offer(fleet)) == ([], 2)


def test_a_decision_does_no_more_work_for_ten_times_the_guests():
    calls = []
    for guests in (500, 5000):
        scenario = decisions.Scenario(decisions.Fleet(hosts=32, numa_nodes=2, guests=guests))
        scenario.decide()
        scenario.forget()
        with cProfile.Profile() as profile:
            scenario.decide()
        calls.append(sum(entry.callcount for entry in profile.getstats()))

    assert calls[1] <= calls[0] * 1.05
