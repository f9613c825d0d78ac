"""Rates and shares of the peak, in traces of GPUs."""

import pytest
from torch_played import about

from support.traces import PID, US, Trace

H100 = "NVIDIA H100 80GB HBM3"
BF16 = "c10::BFloat16"
MM = 2 * 4096**3
TENSOR_KERNEL = "sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n_tilesize128x128x32"


def inputs(dims, data_type=BF16, values=None):
    args = {"Input Dims": dims, "Input type": [data_type] * len(dims)}
    return {"args": {**args, "Concrete Inputs": values} if values else args}


def card(name=H100):
    return Trace(deviceProperties=[{"id": 0, "name": name}])


def multiply(trace, start, gpu_start, duration, kernel="gemm", data_type=BF16, tid=PID):
    trace.operator("aten::matmul", start, 10, tid=tid)
    trace.operator("aten::mm", start + 1, 8, tid=tid, **inputs([[4096, 4096]] * 2, data_type))
    trace.kernel(kernel, gpu_start, duration, launched=start + 3, tid=tid)


@pytest.fixture
def look(gputap, tmp_path):
    def report_and_rows(trace, sql=None):
        path = trace.save(tmp_path / "trace.json")
        return gputap.query(path, sql) if sql else gputap.report(path).only

    return report_and_rows


def test_an_operator_s_rate_is_over_its_kernels_time_however_late_they_run(look):
    trace = card()
    multiply(trace, 0, 50_000, 150)
    multiply(trace, 5, 50_200, 250, tid=PID + 1)
    trace.operator("aten::relu", 20, 5)
    trace.kernel("relu", 50_500, 99, launched=22)
    (row,) = look(trace)["arithmetic"]["operators"]
    rate = 2 * MM / 400e-6
    assert row == {
        "name": "aten::mm",
        "kind": "matrix_product",
        "data_type": "bfloat16",
        "sizes": {"batch": 1, "m": 4096, "n": 4096, "k": 4096},
        "timed_on": "gpu",
        "device": 0,
        "count": 2,
        "flops": 2 * MM,
        "time_ns": 400 * US,
        "flops_per_second": about(rate),
        "peak_flops_per_second": 989e12,
        "peak_share": about(rate / 989e12),
    }
    calls = look(trace, "SELECT tid, time_ns, peak_share FROM flops_by_call ORDER BY start_ns")
    assert [call["time_ns"] for call in calls] == [150 * US, 250 * US]
    assert calls[0]["peak_share"] == about(MM / 150e-6 / 989e12)


def test_float32_has_the_peak_of_the_units_that_it_ran_on(look):
    trace = card()
    multiply(trace, 0, 100, 500, TENSOR_KERNEL, "float")
    multiply(trace, 20, 700, 4000, "ampere_sgemm_128x64_nn", "float")
    rows = look(trace)["arithmetic"]["operators"]
    assert [(row["data_type"], row["peak_flops_per_second"]) for row in rows] == [
        ("float32", 67e12),
        ("tf32", 494.5e12),
    ]


@pytest.mark.parametrize(
    "name", ["NVIDIA H100 80GB HBM3 MIG 1g.10gb", "NVIDIA A100-SXM4-40GB MIG 1g.5GB", "Card 9000"]
)
def test_an_unknown_card_has_a_rate_and_no_share(look, name):
    trace = card(name)
    trace.annotation("ProfilerStep#1", 0, 1000)
    multiply(trace, 10, 100, 200)
    assert look(trace)["arithmetic"]["peak_share"] is None
    assert look(trace, "SELECT flops, peak_share FROM flops_by_step") == [{"flops": MM, "peak_share": None}]


@pytest.mark.parametrize(
    ("name", "units", "peak"),
    [
        ("MI300X VF", 304, 1307.4e12),
        ("MI300X", 38, None),
        ("MI250X / MI250", 110, 191.5e12),
        ("MI250X / MI250", 104, 181e12),
    ],
)
def test_an_amd_card_s_peak_depends_on_its_compute_units(look, name, units, peak):
    trace = Trace(deviceProperties=[{"id": 0, "name": f"AMD Instinct {name}", "numSms": units}])
    multiply(trace, 10, 100, 200)
    assert look(trace)["arithmetic"]["operators"][0]["peak_flops_per_second"] == pytest.approx(peak)


def test_an_mi300x_has_twice_the_peak_in_float8(look):
    trace = Trace(deviceProperties=[{"id": 0, "name": "AMD Instinct MI300X", "numSms": 304}])
    multiply(trace, 10, 100, 200, data_type="c10::Float8_e4m3fnuz")
    assert look(trace)["arithmetic"]["operators"][0]["peak_flops_per_second"] == pytest.approx(2614.9e12)


def test_an_operator_whose_gpu_work_is_missing_is_not_timed_on_the_host(look):
    trace = card()
    multiply(trace, 0, 100, 200)
    trace.operator("aten::mm", 20, 5, **inputs([[4096, 4096]] * 2))
    arithmetic = look(trace)["arithmetic"]
    assert (arithmetic["flops"], arithmetic["flops_per_second"]) == (2 * MM, about(MM / 200e-6))
    assert [arithmetic["operators"][1][key] for key in ("timed_on", "flops_per_second")] == ["none", None]


def test_a_trace_without_gpu_work_times_only_what_shows_that_it_ran_on_the_cpu(look):
    trace = Trace()
    trace.operator("aten::mm", 0, 10, **inputs([[4096, 4096]] * 2))
    trace.operator("aten::mm", 20, 10, **inputs([[2, 2]] * 2))
    trace.operator("aten::resolve_conj", 21, 1, **inputs([[2, 2]]))
    rows = look(trace)["arithmetic"]["operators"]
    assert [(row["flops"], row["timed_on"]) for row in rows] == [(16, "host"), (MM, "none")]


def test_a_step_has_what_it_launched_and_at_least_the_time_that_the_gpu_took(look):
    trace = card()
    trace.annotation("ProfilerStep#1", 0, 1000)
    multiply(trace, 10, 100, 200)
    trace.annotation("ProfilerStep#2", 1000, 50)
    multiply(trace, 1000, 1100, 200)
    multiply(trace, 1020, 1300, 200)
    trace.annotation("ProfilerStep#3", 1050, 50)
    first, second = look(trace, "FROM flops_by_step ORDER BY index")
    assert (first["flops"], first["time_ns"]) == (MM, 1000 * US)
    assert first["peak_share"] == about(MM / 1e-3 / 989e12)
    assert (second["flops"], second["time_ns"]) == (2 * MM, look(trace)["steps"][1]["gpu_time"]["span_ns"])


def test_an_inferred_step_has_the_operators_whose_kernels_run_in_it(look):
    trace = card()
    for step in range(12):
        multiply(trace, 20 * step, 5000 + 1000 * step, 200)
        for number in range(1, 8):
            trace.kernel(
                f"kernel_{number}", 5200 + 1000 * step + 50 * number, 10, launched=20 * step + 10 + number
            )
    flops = [row["flops"] for row in look(trace, "FROM flops_by_step")]
    assert len(flops) >= 10 and set(flops) == {MM}


def test_a_product_within_a_convolution_is_not_counted_again(look):
    trace = card()
    settings = ["", "", "", "[1, 1]", "[0, 0]", "[1, 1]", "False", "[0, 0]", "1"]
    trace.operator("aten::convolution", 0, 50, **inputs([[1, 2, 5, 5], [3, 2, 3, 3]], values=settings))
    trace.operator("aten::addmm_", 10, 20, **inputs([[3, 9], [3, 18], [18, 9]]))
    trace.kernel("gemm", 100, 7, launched=15)
    (row,) = look(trace)["arithmetic"]["operators"]
    assert (row["name"], row["flops"], row["time_ns"]) == ("aten::convolution", 2 * 9 * 3 * 18, 7 * US)


@pytest.mark.parametrize(("form", "flag_at", "pairs"), [("flash", 4, 4 + 5), ("efficient", 6, 1 + 2)])
def test_a_causal_mask_over_more_keys_than_queries_lies_as_the_operator_puts_it(look, form, flag_at, pairs):
    trace = card()
    dims = [[1, 8, 2, 64], [1, 2, 5, 64], [1, 2, 5, 32]]
    name = f"aten::_scaled_dot_product_{form}_attention"
    trace.operator(name, 0, 50, **inputs(dims, values=[""] * flag_at + ["True"]))
    assert look(trace)["arithmetic"]["flops"] == 2 * 8 * pairs * (64 + 32)


def test_sizes_past_the_limit_of_rows_are_summed_together(look):
    trace = Trace()
    for size in range(1, 5001):
        trace.operator("aten::mm", 2 * size, 1, **inputs([[1, 1], [1, size]]))
    sql = "SELECT count(*) AS rows, count(n) AS sized, sum(flops)::BIGINT AS flops FROM flops_by_operator"
    assert look(trace, sql) == [{"rows": 4097, "sized": 4096, "flops": 5000 * 5001}]
