"""The kinds of evidence that a rule can hold, each with its scorer. A new kind is one line here."""

from smallcrowd.models.calibration import Calibration
from smallcrowd.models.evidence import Evidence
from smallcrowd.models.machines.panel import Panel
from smallcrowd.stopping.file.v1.full import FullScorer
from smallcrowd.stopping.file.v1.short_list import SparseScorer
from smallcrowd.stopping.scoring.hierarchical import HierarchicalScorer
from smallcrowd.stopping.scoring.scorer import Scorer
from smallcrowd.stopping.scoring.table import TableScorer
from smallcrowd.stopping.scoring.taxonomy import TaxonomyScorer

SCORERS: dict[str, type[Scorer]] = {
    "hierarchical": HierarchicalScorer,
    "table": TableScorer,
    "v1-full": FullScorer,
    "v1-short-list": SparseScorer,
}


def scorer_for(
    evidence: Evidence, calibration: Calibration, by_margin: bool = False, panel: Panel | None = None
) -> Scorer:
    if evidence.coarse is not None:
        return TaxonomyScorer(evidence, calibration, by_margin, panel, kind=SCORERS[evidence.kind])
    return SCORERS[evidence.kind](evidence, calibration, by_margin, panel)
