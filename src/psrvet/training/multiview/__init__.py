"""The default model: a net over the profile, both panels and the DM curve."""
