from fleetrisk.cli import main

raise SystemExit(main())
