"""`Model`, which predicts, gives intervals and explains; its parts; and the kinds of target."""
