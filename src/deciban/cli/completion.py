"""Shell completion."""

from typing import Literal

from deciban.cli.app import build_app


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that completes deciban's commands and options.

    For example:
      deciban completion bash >> ~/.bash_completion
    """
    print(build_app().generate_completion(shell=shell))
