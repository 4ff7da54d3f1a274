from spark_rotforest.cli.main import main

raise SystemExit(main())
