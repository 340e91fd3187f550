"""Remote objects between a test process (`client`) and a submission's process (`server`).

Plain values cross by value and other objects as handles. Requests nest in both directions.
Everything that the client receives may be forged.
"""
