"""Comparing two captures that a server has stored."""

from parts import depot_in
from support.traces import US, Trace


def test_two_stored_captures_are_compared_although_neither_is_open(tmp_path):
    def upload(busy):
        trace = Trace()
        trace.kernel("kernel", 10, busy)
        return depot.fleet.upload({"trace.json": trace.save(tmp_path / "trace.json").read_bytes()})["profile"]

    with depot_in(tmp_path) as depot:
        a, b = upload(20), upload(50)
        depot.fleet.kill()
        depot.fleet.start()
        route = f"/profiles/{a}/compare"
        assert depot.fleet.get(route, b=b)["total"]["difference_ns"] == 30 * US
        assert "never stored" in depot.fleet.refusal(route, status=404, b="nothing")
        assert "from 0 to 0" in depot.fleet.refusal(route, b=b, b_process=1)
        assert "has no steps" in depot.fleet.refusal(route, b=b, a_step=0)
