VAT = 0.19


def total(prices):
    return round(sum(prices) * (1 + VAT), 2)
