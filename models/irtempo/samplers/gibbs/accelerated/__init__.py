"""The compiled sampler that `Gibbs` runs. Start reading at `sweep`, which lists its steps."""
