"""The paper's object recognition experiments (section 4), on any folder of classes."""
