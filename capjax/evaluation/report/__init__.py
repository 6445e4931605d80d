"""report.html: scores, plots and a gallery, in one file that loads nothing else."""

from capjax.evaluation.report.page import write_report

__all__ = ["write_report"]
