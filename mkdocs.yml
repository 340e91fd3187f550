site_name: judge
use_directory_urls: false  # the built site also opens from disk
strict: true

theme:
  name: readthedocs
  highlightjs: false  # it would load from a CDN
  navigation_depth: 2

extra_css: [manual.css]

markdown_extensions:
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Contents: index.md
  - Getting started:
      - Installation: install.md
      - Tutorial: tutorial.md
  - Learners:
      - Submitting a solution: learners.md
      - Feedback: feedback.md
      - Using the site: site.md
      - The built-in course: course.md
  - Authors:
      - Writing a challenge: authoring.md
      - Importing assignments: importing.md
      - Coming from Otter: from-otter.md
      - Coming from nbgrader: from-nbgrader.md
      - The challenge spec: spec.md
      - Questions: questions.md
      - Notebooks and variables: notebooks.md
      - Programs: programs.md
      - Existing tests: existing-tests.md
      - Data files: data-files.md
      - Random answers: random.md
      - Writing a lesson: lessons.md
  - Course staff:
      - Running a term (course.yaml): course-yaml.md
      - Running the site: web.md
      - Manual grading: manual-grading.md
      - Grading a download: grading.md
      - Rosters, sheets and reports: reports.md
      - Gradescope: gradescope.md
  - Operators:
      - Deployment: deployment.md
      - Connecting an LMS: lti.md
      - OpenID Connect: oidc.md
      - Storage: storage.md
      - The grading queue: queue.md
      - Clusters: cluster.md
      - Security: security.md
  - Contributors:
      - Architecture: architecture.md
      - Contributing: contributing.md
      - The database schema: database.md
  - Reference:
      - Commands: commands.md
      - Scripting: api.md
      - Speed: speed.md
      - What has been tested: tested.md
