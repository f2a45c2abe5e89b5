"""LightGBM on the columns that a data scientist would make by hand. It shares no code with fit."""

import lightgbm
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks.fit_problems import Problem

SETTINGS = {"learning_rate": 0.05, "feature_fraction": 0.7, "lambda_l2": 1.0, "verbosity": -1}
LEAVES = (7, 31)


def binarized(cells: pd.Series) -> sparse.csr_matrix:
    lists = [cell.split(";") if isinstance(cell, str) else [] for cell in cells]
    return MultiLabelBinarizer(sparse_output=True).fit_transform(lists).astype("f")


def targets(problem: Problem) -> np.ndarray:
    """[n,C]: a value, tags, or one-hot classes in the order of their numbers."""
    labels = problem.table[problem.label]
    if problem.metric == "rmse":
        return labels.to_numpy(float)[:, None]
    if problem.label == "tags":
        return binarized(labels).toarray()
    return pd.get_dummies(labels.astype(int)).to_numpy(float)


def predict(problem: Problem, known: np.ndarray, seed: int, with_groups: bool) -> np.ndarray:
    """[unknown rows,C]. It chooses leaves and rounds on 15% of the known rows, and refits."""
    y, table, random = targets(problem), problem.table, np.random.default_rng(seed)
    own = table.drop(columns=["id", problem.label, *problem.groups, *filter(None, [problem.time])])
    blocks = [
        sparse.csr_matrix(pd.get_dummies(own).to_numpy("f") if own.shape[1] else own.to_numpy("f"))
    ]
    groups = [binarized(table[column]) for column in problem.groups] if with_groups else []
    blocks += [block for members in groups for block in _sizes_and_means(members, blocks[0])]

    def columns(seen: np.ndarray) -> sparse.csr_matrix:
        times = problem.time and table[problem.time]
        rates = [_label_rates(members, y, seen, random, times) for members in groups]
        return sparse.hstack(list(map(sparse.csr_matrix, blocks + rates)), "csr", "f")

    rows = np.flatnonzero(known) if problem.time else random.permutation(np.flatnonzero(known))
    train, valid = np.split(rows, [int(0.85 * len(rows))])
    choosing, x = columns(np.isin(np.arange(len(y)), train)), columns(known)
    objective, labels = {"objective": "regression" if problem.metric == "rmse" else "binary"}, y.T
    if problem.metric != "rmse" and problem.label != "tags":
        labels = [y.argmax(1)]
        objective = (
            objective if y.shape[1] == 2 else {"objective": "multiclass", "num_class": y.shape[1]}
        )
    outputs = []
    for label in labels:
        tried = []
        for leaves in LEAVES:
            settings = SETTINGS | objective | {"num_leaves": leaves, "seed": seed}
            fitted, held = (
                lightgbm.Dataset(choosing[part], label[part]) for part in (train, valid)
            )
            stop = lightgbm.early_stopping(30, verbose=False)
            model = lightgbm.train(settings, fitted, 1000, [held], callbacks=[stop])
            tried.append((*model.best_score["valid_0"].values(), model.best_iteration, leaves))
        _, rounds, leaves = min(tried)
        model = lightgbm.train(
            settings | {"num_leaves": leaves}, lightgbm.Dataset(x[rows], label[rows]), rounds
        )
        outputs.append(model.predict(x[~known]))
    scores = np.column_stack(outputs)
    return scores if scores.shape[1] == y.shape[1] else np.hstack([1 - scores, scores])


def _sizes_and_means(members: sparse.csr_matrix, own: sparse.csr_matrix) -> list:
    """The number of groups, their mean size, and the means of fellow members' columns."""
    degree = members.sum(1).A
    fellows = members @ members.sum(0).A.T - degree
    sums = members @ (members.T @ own) - own.multiply(degree)
    return [degree, fellows / degree.clip(1), sums.multiply(1 / fellows.clip(1))]


def _label_rates(members, y: np.ndarray, known: np.ndarray, random, times) -> np.ndarray:
    """The count of labelled neighbours, and their smoothed rate, pooled and averaged by group.

    A known row sees the labels of earlier days, or with no `times` those of the nine other folds.
    """
    fold = random.integers(10, size=len(y)) if times is None else pd.factorize(times, sort=True)[0]
    fold, prior = np.where(known, fold, fold.max() + 1), y[known].mean(0)
    columns = np.zeros((len(y), 1 + 2 * y.shape[1]))
    for number in np.unique(fold):
        seen = known & (fold != number if times is None else fold < number)
        own, counts, sums = (
            members[fold == number],
            members.T @ seen[:, None],
            members.T @ (y * seen[:, None]),
        )
        pooled = (own @ sums + prior) / (own @ counts + 1)
        averaged = (own @ ((sums + prior) / (counts + 1) - prior)) / own.sum(1).A.clip(1)
        columns[fold == number] = np.hstack([own @ counts, pooled, averaged])
    return columns
