# A GitHub Actions workflow that verifies a fleet's archive every night, in four shards.
# Copy it to .github/workflows/, and set the four repository variables that it names.
name: Verify the audit log

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write # To take on the role that may read the buckets.

jobs:
  verify:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false # A finding in one shard must not hide those in the others.
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - name: Install agentaudit
        env:
          SOURCE: ${{ vars.AGENTAUDIT_GIT_URL }}
          REVISION: ${{ vars.AGENTAUDIT_GIT_REVISION }}
        run: cargo install --locked --git "$SOURCE" --rev "$REVISION"

      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.AUDIT_READER_ROLE }}
          aws-region: us-east-1

      - name: Verify
        env:
          # The hosts' public keys. Keep them where the hosts cannot write.
          AGENTAUDIT_KEY: ${{ vars.AUDIT_PUBLIC_KEYS }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        # An archive lags behind its host's anchors, so this says how far it must reach.
        run: >
          agentaudit verify s3://audit-archive --anchor s3://audit-anchors
          --through "$(date --utc --date '2 days ago' +%F)"
          --shard "$SHARD" --format junit > verify.xml

      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: verify-${{ matrix.shard }}
          path: verify.xml
