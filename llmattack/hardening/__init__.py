"""Making a classifier harder to fool. commands/hardening.py calls these parts, and then audits the result.

rows.py sets rows aside for the proof. retraining.py may then fit a copy of the model to attacks on the other
rows. layering.py chooses the layers that go around it: it trains the mender (menders.py), and the backstop
(backstops.py) on damaged rows (damage.py). It then tries them (trials.py), and sets each layer's bar so that
harmless texts (alarms.py) stay within the budget.
"""
