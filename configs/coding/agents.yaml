# yaml-language-server: $schema=../../sgr.schema.json

# Set REPO to the repository's absolute path, or copy this file into the repository.
tools:
  repo:
    base_class: FileTools
    root: ${REPO:-.}
    write: true
  shell:
    base_class: ShellTool           # in bubblewrap: only the root is writable, and there is no network
    root: ${REPO:-.}
    timeout: 300

agents:
  coder:
    description: Makes a change in a repository, and runs its tests.
    base_class: ToolCallingAgent
    prompts:
      system_prompt_str: |
        You work in a repository. Paths start from its top folder.

        Read code before you change it, and make the smallest change that does the job. Mend the cause of a
        failing test, and do not weaken the test. Run the tests after your last change. In your answer, say what
        you changed and what the tests gave, also if they still fail.
    execution: {max_iterations: 40}
    tools: [repo, shell]
