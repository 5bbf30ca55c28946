# A tag such as v1.2.3 publishes the wheels and the image. Started by hand on a branch, this only builds them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  PUBLISH_IMAGE: ${{ github.ref_type == 'tag' && vars.IMAGE != '' }}

jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.read.outputs.version }}
    steps:
      - uses: actions/checkout@v5
      - id: read
        name: Check that the tag names the version in pyproject.toml
        run: |
          version=$(python3 -c 'import tomllib; print(tomllib.load(open("pyproject.toml", "rb"))["project"]["version"])')
          echo "version=$version" >> "$GITHUB_OUTPUT"
          if [ "$GITHUB_REF_TYPE" = tag ] && [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but pyproject.toml says $version."
            exit 1
          fi

  wheels:
    needs: version
    strategy:
      matrix:
        # No Intel Mac, for which cryptography has no wheels.
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - name: Build each wheel, install it and run the demo, as pyproject.toml says
        run: pipx run --spec 'cibuildwheel==4.4.0' cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.runner }}
          path: dist/*.whl
          if-no-files-found: error

  images:
    needs: [version, wheels]
    strategy:
      matrix:
        # Each on its own hardware, since the build compiles and then runs what it has compiled.
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    env:
      TAG: ${{ vars.IMAGE || 'tailrace' }}:${{ needs.version.outputs.version }}-${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v5
      - uses: docker/setup-buildx-action@v3
      - uses: docker/build-push-action@v6
        with:
          context: .
          tags: ${{ env.TAG }}
          load: true
      - run: docker run --rm --read-only "$TAG" demo
      - if: env.PUBLISH_IMAGE == 'true'
        uses: docker/login-action@v3
        with:
          registry: ${{ vars.IMAGE_REGISTRY }}
          username: ${{ secrets.IMAGE_USERNAME }}
          password: ${{ secrets.IMAGE_PASSWORD }}
      - if: env.PUBLISH_IMAGE == 'true'
        run: docker push "$TAG"

  publish:
    if: github.ref_type == 'tag'
    needs: [version, images]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      VERSION: ${{ needs.version.outputs.version }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          pattern: wheels-*
          merge-multiple: true
          path: dist
      - if: env.PUBLISH_IMAGE == 'true'
        uses: docker/login-action@v3
        with:
          registry: ${{ vars.IMAGE_REGISTRY }}
          username: ${{ secrets.IMAGE_USERNAME }}
          password: ${{ secrets.IMAGE_PASSWORD }}
      - if: env.PUBLISH_IMAGE == 'true'
        name: Give both architectures one tag
        env:
          TAG: ${{ vars.IMAGE }}:${{ needs.version.outputs.version }}
        run: docker buildx imagetools create --tag "$TAG" "$TAG-amd64" "$TAG-arm64"
      - name: Make the release, with its part of the changelog
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk -v version="$VERSION" '/^## / { wanted = ($2 == version); next } wanted' CHANGELOG.md > notes.md
          gh release create "$GITHUB_REF_NAME" dist/*.whl --verify-tag --title "Tailrace $VERSION" --notes-file notes.md
