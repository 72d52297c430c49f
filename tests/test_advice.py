import ast
import json
import pickle
import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irtempo as irt
from irtempo.advice import call, from_stored, joined, setting, to_stored, use
from irtempo.cli import command_for
from irtempo.cli.parts import parse_part
from irtempo.cli.wording import in_command_words, speaking_as, split_list
from irtempo.data.io import storage


def said(command, message):
    with speaking_as(command_for(command.split())):
        return in_command_words(message)


def long_file(folder, response="1", time="12.5", scale=1):
    rows = [f"p{p},q{i},{(p + i) % 2},{(10 + p + i / 4) * scale}" for p in range(8) for i in range(3)]
    path = folder / "my data.csv"
    path.write_text("\n".join(["person,item,response,time", *rows, f"last,q1,{response},{time}"]))
    return path


@pytest.mark.parametrize(
    ("command", "message", "words"),
    [
        (
            "audit",
            use(missing_time=np.array([-1.0, 0.5]), log_times=True),
            "--missing-time -1,0.5 --log-times",
        ),
        ("audit", use(time_limit={"Q 1": 30}), "--time-limit 'Q 1=30'"),
        ("fit", use(time=None), "--time-column none"),
        ("bank", use(time=None), "--time none"),
        ("bank", use(form="a*theta+d"), "--form 'a*theta+d'"),
        ("fit", use(groups=...), "--group"),
        ("fit", use(sampler=call("NUTS")), "--sampler NUTS"),
        ("cat start", setting("time_limit"), "--time-allowed"),
        ("compile", use(time_unit="ms"), "time_unit='ms'"),
    ],
)
def test_each_command_names_its_own_options(command, message, words):
    assert said(command, message) == words


def test_a_nested_part_can_be_pasted():
    message = use(item_domain=call("ItemDomain", prior=call("InverseWishart")))
    meant = irt.ItemDomain(prior=irt.InverseWishart())
    assert eval(f"dict({message})") == {"item_domain": meant}
    flag, text = shlex.split(said("fit", message))
    assert parse_part(text, flag, irt.ItemDomain) == meant


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.text("ab ,'\"$*=\\-", min_size=1).filter(lambda text: text == text.strip()), min_size=1))
def test_any_list_survives_the_shell(names):
    _, text = shlex.split(said("audit", use(response_columns=names)))
    assert split_list([text]) == names


def test_advice_survives_errors_joining_and_storing():
    message = joined(" ", ["Pass", use(max_time=..., time_limit={1: 2.5}), "or " + use(sampler=call("NUTS"))])
    copies = [
        str(irt.DataError(message)),
        pickle.loads(pickle.dumps(message)),  # as between workers
        from_stored(json.loads(json.dumps(to_stored(message)))),
    ]
    for copy in copies:
        assert (copy, copy.advice) == (message, message.advice)


def test_a_finding_is_stored_with_its_advice(tmp_path):
    with pytest.warns(irt.IrtempoWarning):
        data = irt.read(long_file(tmp_path, scale=1000))
    message = storage.from_dataset(storage.to_dataset(data)).notes[0].message
    assert "--time-unit ms" in said("audit", message)


def test_a_label_that_looks_like_a_keyword_is_left_alone(run, tmp_path):
    (tmp_path / "a.csv").write_text("person,item,response,time\nitem=3,sep=1,1,-1\nb,sep=1,0,2\n")
    output = run("audit a.csv", 1)
    assert all(text in output for text in ("item=3", "sep=1", "--missing-time -1"))


@pytest.mark.parametrize("time", ["-1234567.125", "-99.123456789012", "inf", '"n/r, lost"', "it's lost"])
def test_a_code_of_time_can_be_pasted_back(paste, tmp_path, time):
    data = paste(long_file(tmp_path, time=time))
    assert np.isnan(data.time).sum() == 1


@pytest.mark.parametrize("response", ["-9", "1234567", "no answer"])
def test_a_code_of_response_can_be_pasted_back(paste, tmp_path, response):
    assert np.isnan(paste(long_file(tmp_path, response=response)).response).sum() == 1


def test_the_advice_of_a_warning_can_be_pasted_back(paste, tmp_path):
    assert paste(long_file(tmp_path, scale=1000)).time.max() == 17.5


def test_no_advice_is_flattened_by_an_f_string():
    for path in Path(irt.__file__).parent.rglob("*.py"):
        fields = [
            node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.FormattedValue)
        ]
        calls = [node for field in fields for node in ast.walk(field) if isinstance(node, ast.Call)]
        assert not [node.lineno for node in calls if ast.unparse(node.func) in ("use", "setting")], path


def test_a_warning_is_plain_text_to_others_and_keeps_its_advice_for_the_command():
    from irtempo.errors import IrtempoWarning, said, warn

    with pytest.warns(IrtempoWarning) as caught:
        warn("Pass " + use(time_unit="ms") + ".")

    assert type(str(caught[0].message)) is str
    assert [advice.settings for advice in said(caught[0].message).advice] == [{"time_unit": "ms"}]
