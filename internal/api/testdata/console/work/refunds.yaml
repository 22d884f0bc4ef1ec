# What support may give without asking.
window_days: 30
max_credit_eur: 50
needs_receipt: true
