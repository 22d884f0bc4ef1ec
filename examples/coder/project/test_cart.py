from cart import total


def test_total_includes_vat():
    assert total([10, 20]) == 35.7
