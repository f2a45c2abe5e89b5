"""`sheafdgl doctor`"""

import click

from sheafdgl.cli.output import note, print_table


@click.command("doctor")
def command() -> None:
    """Show the versions, devices and kernels, and check the kernels.

    The exit status is 1 if a check fails.
    """
    from sheafdgl.training.diagnosis import diagnose

    findings = list(diagnose())
    print_table(["Part", "State"], ([finding.subject, finding.state] for finding in findings))
    faults = [finding for finding in findings if finding.fault]
    for finding in faults:
        note(f"\n{finding.subject}: {finding.fault}")
    if faults:
        note("\nSHEAFDGL_KERNELS=portable runs without these kernels.")
        raise SystemExit(1)
