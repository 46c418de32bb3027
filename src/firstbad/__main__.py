from firstbad.cli.main import main

raise SystemExit(main())
