"""How the server counts steps, on the emulated GPU."""

from serving import serve


def test_metrics_count_graphs_padding_overlap_and_eager_steps(babbler):
    config = {
        "speculative_config": None,
        "cuda_graph_config": {"batch_sizes": [2], "enable_padding": True},
    }
    with serve(babbler, "--backend", "emulated", "--max-num-tokens", 16, config=config) as server:
        request = {"prompt": [5, 6, 7], "max_tokens": 4, "ignore_eos": True}
        assert server.post("/v1/completions", json=request).status_code == 200
        metrics = server.metrics()
    assert metrics['weft_eager_steps_total{reason="prefill"}'] == 1
    assert metrics['weft_eager_steps_total{reason="batch_size"}'] == 0
    assert metrics["weft_graph_steps_total"] == 3
    assert metrics["weft_padded_rows_total"] == 3
    assert metrics["weft_overlapped_steps_total"] == 3
