"""Shell completion."""

from typing import Annotated, Literal

from cyclopts import Parameter

from deciban.cli.app import build_app


def completion(shell: Annotated[Literal["bash", "zsh", "fish"], Parameter(help="Your shell.")], /) -> None:
    """Print a script that completes deciban's commands and options.

    For example:
      deciban completion bash >> ~/.bash_completion
      deciban completion zsh > ~/.zfunc/_deciban    (a folder in $fpath)
      deciban completion fish > ~/.config/fish/completions/deciban.fish
    """
    print(build_app().generate_completion(shell=shell))
