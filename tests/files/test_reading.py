"""The parts that only read and write text."""

from codecs import BOM_UTF8

from hypothesis import given
from hypothesis import strategies as st

from app.files import downloads, names, reports, texts
from app.files.reports import Bar, Quota
from app.remote.pace import IN_FLIGHT, LARGEST_PIECE, Pace
from tests.support.files import LQUOTA

DISKUSAGE = """\
                   Description                Space           # of files
                 Home (username)         280 kB/47 GB              25/500k
              Scratch (username)         4096 B/18 TB              1/1000k
       Project (def-username-ab)       4096 B/9536 GB              2/500k
"""


def joined(*parts, most=12):
    return st.lists(st.sampled_from(parts), max_size=most).map(parts[0][:0].join)


def test_the_sites_samples():
    assert reports.read_lquota(LQUOTA) == [
        Quota(
            home := "/cluster/home/alice",
            home,
            Bar(6_660_000_000, 17_180_000_000, 21_470_000_000),
            Bar(16822, 160_000, 200_000),
        ),
        Quota(scratch := "/cluster/scratch/alice", scratch, Bar(4100, 25 * 10**11, 27 * 10**11)),
    ]
    assert reports.read_diskusage_report(DISKUSAGE, {"home": "/home/u"}) == [
        Quota("Home", "/home/u", Bar(280_000, 47 * 10**9), Bar(25, 500_000)),
        Quota("Scratch", None, Bar(4096, 18 * 10**12), Bar(1, 10**6)),
        Quota(
            "Project def-username-ab",
            "/project/def-username-ab",
            Bar(4096, 9536 * 10**9),
            Bar(2, 500_000),
        ),
    ]


def test_rows_over_their_quota_or_without_one_are_read_too():
    rows = (
        "-> /home (user a)  52GiB*/ 50GiB  1,234/500K <-\n/scratch (user a) 6,66 GB/unlimited 1/-"
    )

    assert reports.read_diskusage_report(rows, {}) == [
        Quota("Home", None, Bar(52 * 2**30, 50 * 2**30), Bar(1234, 500_000)),
        Quota("Scratch", None, Bar(6_660_000_000, None), Bar(1, None)),
    ]


@given(st.integers(0, 10**6), st.integers(0, 4), joined(" ", "\t"), joined(*"|/ 9.(é", "files"))
def test_rows_are_read_whatever_their_padding_and_neighbours(number, power, gap, noise):
    used = f"{number}{gap[:1].strip(chr(9))}{['', 'k', 'M', 'G', 'T'][power]}B"
    table = f"{noise}\n|{gap}/a|space{gap}|{gap}{used}|0B|2.5 TB|\r\n|/b|space|{noise}|"
    report = f"{noise}\n{gap}/home (user a) {gap}{used}/{gap}2.5 TB {gap}1/5k\r\n"

    for quota in reports.read_lquota(table)[0], reports.read_diskusage_report(report, {})[0]:
        assert (quota.space.used, quota.space.limit) == (number * 1000**power, 25 * 10**11)


@given(joined(b"\\", b"x", b"5c", b"ff", b"0a", b"\xff", b"\n", b"\xc3", b"\xa9", b"\xe2\x80\xae"))
def test_a_name_survives_being_spelt(data):
    name = data.decode(errors="surrogateescape")

    assert names.read(names.spelt(name)) == name == names.read(names.visible(name))
    assert names.visible(name).isprintable()
    assert names.disposition(name).isascii()
    assert names.disposition(name).isprintable()


@given(st.booleans(), joined(b"a", b" ", b"\n", b"\r\n", "é\u2028".encode()), joined("b", "\n"))
def test_an_edit_changes_only_its_own_bytes(marked, body, typed):
    original = BOM_UTF8 * marked + body
    text = texts.editable(original)

    assert texts.encoded(text, original) == original
    appended = texts.encoded(text + typed, original)
    assert appended.startswith(original)
    assert texts.editable(appended) == text + typed
    assert texts.encoded(f"new\n{text}", original).endswith(body)


@given(joined("-", "1", "0", "7", ",", most=5), st.integers(0, 20))
def test_a_range_never_leaves_the_file(asked, size):
    assert set(downloads.requested_range(f"bytes={asked}", size) or ()) <= set(range(size))


def test_pieces_fill_a_line_without_queueing_long_on_it():
    def settled(bytes_a_second, round_trip):
        pace = Pace()
        for _ in range(200):
            pace.adjust(max(IN_FLIGHT * pace.piece / bytes_a_second - round_trip, 0))
        return pace.piece

    assert settled(10**9, 0.0002) == LARGEST_PIECE
    assert 0.02 < IN_FLIGHT * settled(12.5e6, 0.02) / 12.5e6 < 0.045
