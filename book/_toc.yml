format: jb-book
root: index
parts:
  - caption: Start
    chapters:
      - file: quickstart
  - caption: This run
    chapters:
      - glob: "[0-9]*" # the executed notebooks
  - caption: Train a tokenizer
    chapters:
      - file: own-data
      - file: balanced
      - file: llm-bpe
      - file: bpe-unigram
      - file: bekko-v1
      - file: cluster
  - caption: Make a model
    chapters:
      - file: static
      - file: new-language
      - file: smaller-model
      - file: extend
      - file: adapt
  - caption: Use the result
    chapters:
      - file: compare
      - file: export
      - file: pack
      - file: publishing
  - caption: Explanation
    chapters:
      - file: glossary
      - file: merge-loop
      - file: metrics
      - file: performance
      - file: architecture
  - caption: Reference
    chapters:
      - file: commands
      - file: parameters
      - file: inputs
      - file: files
      - file: python
