"""`python -m benchmarks.paper`"""

from pathlib import Path

import click

from benchmarks.paper import figures, page, scores
from sheafdgl import atomic
from sheafdgl.errors import SheafError


@click.command()
@click.argument("results", required=False, type=click.Path(exists=True, path_type=Path))
def main(results: Path | None) -> None:
    """Write docs/accuracy.md, its figures and the README's table from scores.json.

    The scores of the experiments under RESULTS first replace those in that file.
    """
    known = scores.load()
    try:
        found = scores.collect(results) if results else {}
        known |= found
        if missing := scores.outdated(known):
            raise click.ClickException(
                f"{len(missing)} experiments have no scores for their present settings. Run them, "
                "and name the folder of their results:\n" + "\n".join(missing)
            )
        texts, images = page.texts(known), figures.images(known)
        scores.save(known)
        for path, text in texts.items():
            atomic.write_text(path, text)
        for path, image in images.items():
            with atomic.replacing(path) as scratch:
                scratch.write_bytes(image)
    except SheafError as error:
        raise click.ClickException(str(error)) from None
    click.echo(
        f"Wrote docs/accuracy.md from {len(known)} experiments, {len(found)} of them read now."
    )


if __name__ == "__main__":
    main()
