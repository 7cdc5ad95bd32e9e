from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import smallcrowd
from smallcrowd.cli.output import check_output


def embed(
    tasks: Annotated[Path, Argument(metavar="FOLDER|TABLE", help="Pictures or texts, as --tasks takes them.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .parquet or .csv file to write.")],
    encoder: Annotated[str | None, Option(metavar="NAME", help="A Hugging Face MODEL[@REVISION], or a folder.")] = None,
    task: Annotated[str | None, Option(metavar="FIELD", help="The table's column of ids.")] = None,
    content: Annotated[str | None, Option(metavar="FIELD", help="Its column of texts, or of pictures' paths.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The encoding of the texts.")] = None,
) -> None:
    """Turn photos or texts into numbers, from which --embeddings learns a classifier.

    It needs the embed extra. The first run downloads the encoder: by default DINOv2-small for pictures (88 MB), or a
    multilingual MiniLM for texts (485 MB), which reads the first 128 tokens, or about 90 English words. What is done is
    kept in FILE.cache. A broken file gets a warning and no row.

    Example: `smallcrowd embed photos -o embeddings.parquet`
    """
    check_output(output, [tasks], (".csv", ".parquet"))
    smallcrowd.embed(tasks, output, encoder=encoder, task=task, content=content, encoding=encoding)
