"""Compiles every WGSL file in a folder with Chromium, which checks uniformity where naga does not."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote

#: A barrier that only some invocations reach. If this passes, the check is not working.
CONTROL = """
@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) lane: u32) {
    if lane == 0u { workgroupBarrier(); }
}
"""

PAGE = """<script type="module">
const errors = {};
try {
    const device = await (await navigator.gpu.requestAdapter()).requestDevice();
    for (const [name, code] of Object.entries(SHADERS)) {
        const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
        errors[name] = messages.map(each => `${each.lineNum}: ${each.message}`);
    }
} finally {
    console.log(`errors=${encodeURIComponent(JSON.stringify(errors))}=end`);
}
</script>"""

FLAGS = ["--headless", "--no-sandbox", "--enable-logging=stderr", "--disable-background-networking"]
WEBGPU = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]


def compile_all(shaders: dict[str, str]) -> dict[str, list[str]]:
    """Each shader's errors and warnings."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        page = Path(scratch, "page.html")
        page.write_text(PAGE.replace("SHADERS", json.dumps(shaders).replace("<", "\\u003c")))
        command = ["timeout", "300", "chromium", *FLAGS, *WEBGPU, f"--user-data-dir={scratch}", page.as_uri()]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as browser:
            for line in browser.stderr or ():
                if found := re.search("errors=(.*)=end", line):
                    browser.terminate()
                    errors: dict[str, list[str]] = json.loads(unquote(found[1]))
                    return errors
    sys.exit("Chromium gave no answer")


def main() -> None:
    shaders = {path.name: path.read_text() for path in sorted(Path(sys.argv[1]).glob("*.wgsl"))}
    errors = compile_all({**shaders, "control": CONTROL})
    if "uniform" not in "".join(errors.pop("control", [])):
        sys.exit("Chromium did not refuse the shader that is wrong on purpose")
    failures = [f"{name}:{error}" for name, found in errors.items() for error in found]
    print(*failures, f"{len(errors)} shaders, {len(failures)} errors", sep="\n")
    sys.exit(bool(failures) or not errors)


main()
