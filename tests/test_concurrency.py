"""Whole models in forked processes and in threads."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader

import sheafdgl as sd


def logits(seed):
    """Large enough for torch and the kernels to use their threads."""
    torch.manual_seed(seed)
    graph = sd.Hypergraph.from_hyperedges(torch.randint(2000, (2000, 8)).tolist(), 2000)
    model = sd.build_model("sheaf-hypergnn", in_features=32, classes=2).eval()
    with torch.no_grad():
        return model(graph, torch.randn(2000, 32))


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_pool_and_a_data_loader_work_after_a_model_has_run(two_threads):
    expected, fork = logits(0), multiprocessing.get_context("fork")
    with fork.Pool(1) as pool:
        torch.testing.assert_close(pool.apply_async(logits, [0]).get(60), expected)
    loader = DataLoader(
        [0], None, num_workers=1, collate_fn=logits, timeout=60, multiprocessing_context=fork
    )
    torch.testing.assert_close(list(loader), [expected])


def test_fits_in_three_threads_equal_the_fit_alone():
    data = sd.load_dataset("karate")
    groups = pd.DataFrame({"node": data.graph.node, "group": data.graph.hyperedge})
    people = pd.DataFrame({"id": range(34), "club": data.labels})

    def predictions(_):
        model = sd.fit(groups, people, label="club", model="sheaf-hypergnn", epochs=5, seed=0)
        return model.predict(groups, people)

    alone = predictions(0)
    with ThreadPoolExecutor(3) as pool:
        for together in pool.map(predictions, range(3)):
            pd.testing.assert_frame_equal(together, alone, check_exact=True)
