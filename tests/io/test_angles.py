import numpy as np
import pytest

from sinospect import InputError
from sinospect.io.angles import Angles


def read(tmp_path, text):
    (tmp_path / "angles.txt").write_bytes(text.encode())
    return Angles.parse(str(tmp_path / "angles.txt")).of(4)


def test_a_range_leaves_its_end_out_unless_asked():
    np.testing.assert_allclose(Angles.parse("-90:90").of(4), [-90, -45, 0, 45])
    np.testing.assert_allclose(Angles.parse("0:180", True).of(4), [0, 60, 120, 180])


@pytest.mark.parametrize(
    "text",
    [
        "0\n22.5\n45\n67.5",
        "\ufeffangle (deg)\r\n0.0\r\n\r\n22.5\r\n45.0\r\n67.5\r\n\r\n",
        "0\n22,5\n45\n67,5\n",
        "0,00\n22,50\n45,00\n67,50\n",
        "Scan 12\n2026-01-01\nindex,angle\n0,0\n1,22.5\n2,45\n3,67.5\n",
        "Nr;Winkel\n1;0,0\n2;22,5\n3;45\n4;67,5\n;\n",
        '1,"0,0"\n2,"22,5"\n3,45\n4,"67,5"\n',
        "# theta\n0\t0.0e0\n1\t2.25e1\n2\t4.5e1\n3\t6.75e1\n",
        "0, 22.5, 45, 67.5",
        "angle,index\n0.0,1\n22.5,2\n45.0,3\n67.5,4\n",
        "Scan 7\ntime;Angle [deg];note\n10:01;0;ok\n10:02;22,5;\n10:03;45;ok\n10:04;67,5;ok\n",
        "index,angle\n-,deg\n0,0\n# 2 s later\n1,22.5\n2,45\n3,67.5\n",
        "Part 7, angles, by hand\n0\n22,5\n45\n67,5\n",
        "Part 7, angles\n0\n22,5\n45\n67,5\n",
        "angle,time_s\n0,0.0\n22.5,2.0\n45,4.0\n67.5,6.0\n",
        "# time theta\n5.5 0\n5.6 22.5\n5.4 45\n5.2 67.5\n",
        "Proj\tAngle(deg)\tTime(s)\n1\t000.0\t2.8\n2\t022.5\t3.5\n3\t045.0\t4.2\n4\t067.5\t4.9\n",
        "t,theta_rad\n9,0\n7,0.392699082\n8,0.785398163\n6,1.178097245\n",
        "Rod, angles\n0,00\n22,50\n45,00\n67,50\n",
        "0°\n22.5°\n45°\n67.5°\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    np.testing.assert_allclose(read(tmp_path, text), [0, 22.5, 45, 67.5])


@pytest.mark.parametrize(
    ("text", "angles"),
    [("0,0\n1,10\n2,20\n3,30", [0, 10, 20, 30]), ("0,0\n1,0\n2,0\n3,0", [0, 1, 2, 3])],
)
def test_an_index_is_told_from_a_decimal_comma(tmp_path, text, angles):
    np.testing.assert_allclose(read(tmp_path, text), angles)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1\n1,3\n2,2\n3,1", "decimal point"),
        ("0\n10\nn/a\n30", "line 3"),
        ("0.0 5.5\n10.0 5.6\n20.0 5.4", "2 columns"),
        ("index,angle\n0,n/a\n1,22.5\n2,45", "line 2"),
        ("index,angle\n0,\n1,\n2,\n3,", "line 2"),
        ("index,angle\n0,0\n1,22.5\n2,45\nTotal,67.5", "line 5"),
        ("angle\n", "no angles"),
    ],
)
def test_an_unclear_file_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"angles.txt: .*{cause}"):
        read(tmp_path, text)
