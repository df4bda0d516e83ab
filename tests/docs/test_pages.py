"""Every command in the README and the guides, run as it stands against a real service."""

import re

import pytest

from service.cli import main
from tests.docs.exemptions import exemption
from tests.docs.pages import PAGES, ROOT, SHELLS, Example, blocks, fenced
from tests.docs.reader import Reader, Service
from tests.support.stack import Stack
from tests.support.tiny_decoders import write_decoder

WITH_EXAMPLES = [page for page in PAGES if any(blocks(page))]


@pytest.fixture(scope="module")
def service(tmp_path_factory, penguins):
    model = write_decoder(tmp_path_factory.mktemp("decoder"), "llama")
    with Stack(tmp_path_factory.mktemp("home"), data_roots=model) as stack:
        stack.up()
        service = Service(stack, penguins, model)
        yield service
        service.inside.close()


@pytest.fixture
def reader(service, tmp_path):
    yield Reader(service, tmp_path)
    service.forget_tokens()
    service.cancel_jobs()


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_a_pages_examples_work(page, service, reader):
    failures = []
    for block in blocks(page):
        # A section on tokens must not lock the reader out of the next one.
        if not any("token" in example.text.lower() for example in block):
            service.forget_tokens()
        for example in block:
            try:
                if exempt := exemption(example):
                    exempt.check(example)
                else:
                    reader.run(example)
            except Exception as error:
                place = f"{page.relative_to(ROOT)}:{example.line}"
                failures.append(f"{place}: {example.text}\n{type(error).__name__}: {error}")
        reader.end_block()
    assert not failures, "\n\n".join(failures)


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("curl localhost:8700/jobs/job_0 | cat", "error: 404"),
        ("curl localhost:8700/jobs/job_0 && echo", "error: 404"),
        ("unheard-of --help", "not found"),
        ("echo $UNSET", "unbound variable"),
        ("echo http://elsewhere.invalid", "it would contact"),
    ],
)
def test_a_broken_line_is_noticed(reader, command, complaint):
    with pytest.raises(AssertionError, match=complaint):
        reader.run(Example(1, command))


@pytest.mark.smoke
def test_no_command_hides_in_a_block_that_is_not_run():
    hidden = [
        f"{page.name}:{line}"
        for page in PAGES
        for language, line, text in fenced(page)
        if language not in (*SHELLS, "python")
        and re.search(r"^(curl|trainop) [-\w\"']", text, re.MULTILINE)
    ]
    assert not hidden


@pytest.mark.smoke
def test_the_commands_and_flags_named_in_prose_exist():
    wrong, named = [], set()
    for page in PAGES:
        for mention in re.findall(r"`trainop ([a-z][^`]*)`", page.read_text()):
            command, words = main, mention.split()
            while words and words[0] in getattr(command, "commands", ()):
                command = command.commands[words.pop(0)]
                named.add(command.name)
            flags = {"--help", *(flag for each in command.params for flag in each.opts)}
            if command is main or set(re.findall(r"--[a-z-]+", mention)) - flags:
                wrong.append(f"{page.name}: trainop {mention}")
    assert not wrong
    assert not main.commands.keys() - named, "no page names these commands"
