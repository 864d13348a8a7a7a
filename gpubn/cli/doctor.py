"""`gpubn doctor`."""

import typer

from gpubn.cli import shared


def doctor() -> None:
    """Check the CPU, GPU and MPI set-up. Run it under your launcher to see which rank gets which GPU."""
    from gpubn.diagnosis import diagnose

    with shared.launched_ranks() as ranks:
        findings = diagnose(ranks)
    for finding in findings:
        print(f"{finding.status:8}{finding.subject:10}{finding.detail}")
        if finding.remedy:
            print(f"{'':18}Remedy: {finding.remedy}")
    if any(finding.status == "FAILED" for finding in findings):
        raise typer.Exit(1)
