"""A sheaf layer inside an ordinary DGL model, trained on batches from a GraphDataLoader.

Each hypergraph is a few messages, with senders and recipients as two relations. In half of them
one person sends every message, and in the others that person receives them all. The members are
the same either way, so only a layer that sees the relations can tell the two kinds apart.
"""

import torch
from torch import nn

import sheafdgl as sd

dgl = sd.import_dgl()  # `import dgl`, but it also loads DGL 2 beside a recent torch


def conversation(is_broadcast: bool) -> dgl.DGLGraph:
    count = int(torch.randint(3, 8, ()))
    messages = torch.arange(count)
    hub, others = (torch.zeros_like(messages), messages), (messages + 1, messages)
    sends, receives = (hub, others) if is_broadcast else (others, hub)
    graph = dgl.heterograph(
        {("node", "sends", "hyperedge"): sends, ("node", "receives", "hyperedge"): receives}
    )
    graph.nodes["node"].data["x"] = torch.ones(count + 1, 1)
    return graph


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = sd.nn.SheafConv(1, 16, roles=["sends", "receives"], activation=torch.relu)
        self.classify = nn.Linear(16, 2)

    def forward(self, graph: dgl.DGLGraph) -> torch.Tensor:
        with graph.local_scope():
            graph.nodes["node"].data["h"] = self.conv(graph, graph.nodes["node"].data["x"])
            return self.classify(dgl.mean_nodes(graph, "h", ntype="node"))


def main() -> float:
    torch.manual_seed(0)
    examples = [(conversation(k % 2 == 1), k % 2) for k in range(96)]
    model = Classifier()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for _ in range(20):
        for graphs, labels in dgl.dataloading.GraphDataLoader(examples[:64], batch_size=32):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(graphs), labels).backward()
            optimizer.step()
    graphs, labels = zip(*examples[64:], strict=True)
    return (model(dgl.batch(graphs)).argmax(1) == torch.tensor(labels)).float().mean().item()


if __name__ == "__main__":
    print(f"Test accuracy: {main():.0%}")
