import click

import fstlm
from fstlm.cli import options
from fstlm.text import files


@options.command("init", "pizza")
@click.argument("folder", metavar="DIR", type=click.Path(), default=".")
def init(folder: str) -> None:
    """Write a starter project that builds at once."""
    recipe = fstlm.init(folder)
    files.write("-", [f"Wrote {recipe}. Now run: fstlm build {recipe}\n"])


@options.command("build", "recipe.toml -o build")
@click.argument("recipe", type=click.Path(), default="recipe.toml")
@click.option(
    "-o",
    "--output",
    type=click.Path(),
    metavar="DIR",
    help="Build here.  [default: build, beside the recipe]",
)
def build(recipe: str, output: str | None) -> None:
    """Build a recipe's networks, models and report."""
    files.write("-", [f"{fstlm.build(recipe, output)}\n"])
