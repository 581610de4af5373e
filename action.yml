name: annvil
description: Fails a workflow when the recall of a vector index drops, and says so in one comment.
inputs:
  lock:
    description: The lock file that `annvil check` holds the index to.
    default: annvil.lock.json
  index:
    description: A rebuilt index, to check in place of the one that the lock names.
  base:
    description: A JSON record. With `head`, runs `annvil compare` in place of `check`.
  head:
    description: The record to compare with `base`.
  arguments:
    description: More arguments for the command, one on each line.
  extras:
    description: The package's extras that the index needs, such as `chroma,text`.
  package:
    description: The path of a wheel to install. By default annvil is built from this action's source.
  comment:
    description: Whether to keep one comment on the pull request up to date.
    default: "true"
  token:
    description: The token for that comment, which needs `pull-requests` write access.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Install annvil
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
        PACKAGE: ${{ inputs.package }}
      run: '"$GITHUB_ACTION_PATH/scripts/github-action" install'
    - name: Measure and report
      shell: bash
      env:
        LOCK: ${{ inputs.lock }}
        INDEX: ${{ inputs.index }}
        BASE: ${{ inputs.base }}
        HEAD: ${{ inputs.head }}
        ARGUMENTS: ${{ inputs.arguments }}
        COMMENT: ${{ inputs.comment }}
        TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: '"$GITHUB_ACTION_PATH/scripts/github-action" run'
