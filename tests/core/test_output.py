import errno
import os
import stat

import pytest

from pystruct_distro.core.output import atomic_write, check_writable
from pystruct_distro.core.progress import Progress


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(b"old")
    return path


def write(path):
    check_writable(path)
    with atomic_write(path) as file:
        file.write(b"new")


def test_the_file_changes_only_at_the_end(old):
    check_writable(old)
    with atomic_write(old) as file:
        file.write(b"new")
        file.flush()
        assert old.read_bytes() == b"old"
    assert old.read_bytes() == b"new"
    assert os.listdir(old.parent) == [old.name]


def test_ctrl_c_leaves_the_old_file(old):
    with pytest.raises(KeyboardInterrupt), atomic_write(old) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert old.read_bytes() == b"old"
    assert os.listdir(old.parent) == [old.name]


def test_a_full_disk_leaves_the_old_file_and_names_it(old, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError) as caught:
        write(old)
    assert (caught.value.errno, caught.value.filename) == (errno.ENOSPC, str(old))
    assert old.read_bytes() == b"old"
    assert os.listdir(old.parent) == [old.name]


def test_permissions_are_ordinary_or_kept(old):
    new = old.with_name("n" * 250)
    write(new)
    assert new.stat().st_mode == old.stat().st_mode
    old.chmod(0o640)
    write(old)
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


def test_the_draft_is_a_sibling_so_it_inherits_the_folders_access_rules(old, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: seen.extend(old.parent.iterdir()))
    monkeypatch.setattr(os, "mkdir", None)
    write(old)
    assert len(seen) == 2 and list(old.parent.iterdir()) == [old]


def test_a_link_is_followed(old):
    link = old.with_name("link")
    link.symlink_to(old.name)
    write(link)
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


def test_a_named_pipe_is_written_directly(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
    assert pipe.is_fifo()


def test_a_descriptor_opened_for_appending_is_appended_to(old):
    with old.open("ab") as file:
        link = old.with_name("stdout")
        link.symlink_to(f"/dev/fd/{file.fileno()}")
        write(link)
    assert old.read_bytes() == b"oldnew"


@pytest.mark.parametrize("name", ["missing/model", "", "new/", "model.npz/inside"])
def test_an_unwritable_target_is_found_and_named(old, name):
    path = os.path.join(old.parent, name)
    with pytest.raises(OSError) as caught:
        check_writable(path)
    assert caught.value.filename == path
    assert os.listdir(old.parent) == [old.name]


def test_a_read_only_file_is_refused(old, monkeypatch):
    # The superuser may write anything, so the permission bits alone would not show this.
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    with pytest.raises(PermissionError):
        check_writable(old)


@pytest.mark.parametrize("on_terminal", [False, True])
def test_a_log_gets_a_line_a_round_and_a_terminal_a_bar(on_terminal, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: on_terminal)
    for verbose in (0, 1):
        with Progress("rounds", 5, verbose) as progress:
            progress.show("epoch 1")
            progress.show("objective 9", 1)
            progress.show("objective 7", 2)
    shown = capsys.readouterr().err
    if on_terminal:
        assert "rounds: 100%" in shown and " of 5" not in shown
    else:
        assert shown == "rounds: 1 of 5, objective 9\nrounds: 2 of 5, objective 7\n"
