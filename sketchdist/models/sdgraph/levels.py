"""The levels from which the classifier and the U-Net are stacked (Figure 2)."""

from torch import Tensor, nn

from sketchdist.models.sdgraph.graphs import Control, Graphs, SDBlock
from sketchdist.models.sdgraph.sampling import DenseDown, DenseUp, SparseDown, sparse_up
from sketchdist.models.sdgraph.settings import Design, Level


class SDEncoder(nn.Module):
    """One level on the way down (Figure 2): D-Down, S-Down, and an update of both graphs."""

    def __init__(self, above: Level, level: Level, design: Design) -> None:
        super().__init__()
        dense, sparse = design.dense_graph, design.sparse_graph
        self.dense_down = (
            DenseDown(above.dense_width, level.dense_width, level.point_stride) if dense else nn.Identity()
        )
        self.widen = _resize(above.sparse_width, level.sparse_width) if sparse else nn.Identity()
        self.sparse_down = SparseDown(level, design) if sparse and level.stroke_stride > 1 else nn.Identity()
        self.block = SDBlock(level, design)

    def forward(self, graphs: Graphs, control: Control) -> tuple[Graphs, Graphs]:
        """The result, and the graphs as they were before S-Down."""
        graphs = self.dense_down(graphs)._replace(sparse=self.widen(graphs.sparse))
        return self.block(self.sparse_down(graphs), control), graphs


class SDDecoder(nn.Module):
    """One level on the way up: an update of both graphs, S-Up and D-Up, each added to its `SDEncoder`'s input."""

    def __init__(self, above: Level, level: Level, design: Design) -> None:
        super().__init__()
        self.samples_strokes = level.stroke_stride > 1
        self.block = SDBlock(level, design)
        self.narrow = _resize(level.sparse_width, above.sparse_width)
        self.dense_up = DenseUp(level.dense_width, above.dense_width, level.point_stride)

    def forward(self, graphs: Graphs, condition: Tensor, all_strokes: Graphs, all_points: Graphs) -> Graphs:
        graphs = self.block(graphs, condition)
        if self.samples_strokes:
            graphs = sparse_up(graphs, all_strokes)
        dense = all_points.dense + self.dense_up(graphs.dense)
        return all_points._replace(sparse=self.narrow(graphs.sparse), dense=dense)


def with_level_above(levels: list[Level], stem_width: int) -> list[tuple[Level, Level]]:
    """Each level after the one that feeds it. The first is fed by the stem."""
    return list(zip([levels[0]._replace(dense_width=stem_width), *levels], levels, strict=False))


def _resize(width_in: int, width_out: int) -> nn.Module:
    return nn.Identity() if width_in == width_out else nn.Linear(width_in, width_out)
