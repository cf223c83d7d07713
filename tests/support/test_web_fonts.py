import base64
import io
import re

from fontTools.ttLib import TTFont

from shelfsight.support.web_fonts import font_face_rules


def test_a_page_gets_just_the_glyphs_that_a_reader_may_lack():
    assert font_face_rules("<p>café · обувь 3×4</p>") == ""
    embedded = re.findall(r"base64,(.*?)\)", font_face_rules("<p>café 鞋子 รอ \U00013000</p>"))
    fonts = [TTFont(io.BytesIO(base64.b64decode(font))) for font in embedded]
    assert {chr(number) for font in fonts for number in font.getBestCmap()} == set("鞋子รอ")
