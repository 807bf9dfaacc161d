"""The APIs whose base URL a program takes from its environment."""

from dataclasses import dataclass

from proxy.cli.run.launch import Launch


@dataclass(frozen=True)
class Api:
    default: str
    """The base URL that is used if no variable is set."""
    variables: tuple[str, ...]
    """The first that is set wins."""
    adds: str = ""
    """What the program itself puts after the base URL."""
    fallback_only: bool = False
    """Set just the last variable, so that the program's own `.env` file can still replace it."""

    def redirect(self, launch: Launch) -> None:
        environment = launch.environment
        given = [name for name in self.variables if environment.get(name)]
        usual = environment[given[0]] if given else self.default
        url = self.stand_in(launch, usual, ", ".join(given))
        names = [*given, self.variables[-1]] if self.fallback_only else self.variables
        environment.update(dict.fromkeys(names, url))

    def stand_in(self, launch: Launch, usual: str, origin: str) -> str:
        """The proxy's URL, in the form in which the program takes this API's."""
        return launch.base_url(usual.rstrip("/") + self.adds, origin).removesuffix(self.adds)


OPENAI_URL = "https://api.openai.com/v1"
ANTHROPIC = Api("https://api.anthropic.com", ("ANTHROPIC_BASE_URL",), adds="/v1")
