"""conda's environment.yml."""

from collections.abc import Iterator

import yaml

from firstbad.config.commits import File
from firstbad.config.formats import conda, lines
from firstbad.config.formats.entries import Entry


def entries(text: str, path: File, source: str) -> Iterator[Entry]:
    try:
        # Nodes, unlike values, know their line, and leave 3.10 as text.
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {' '.join(str(error).split())}") from None
    for node in _items(root, "dependencies"):
        if isinstance(node, yaml.ScalarNode):
            entry = conda.from_spec(node.value, f"{source}: line {node.start_mark.line + 1}")
            if entry.name != "pip":  # It is listed only so that conda can install the pip section.
                yield entry
        for item in _items(node, "pip"):
            yield from lines.entries(item.value, path, source, start=item.start_mark.line + 1)


def _items(node: yaml.Node | None, key: str) -> list[yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    lists = [value for name, value in pairs if name.value == key]
    return [item for found in lists if isinstance(found, yaml.SequenceNode) for item in found.value]
