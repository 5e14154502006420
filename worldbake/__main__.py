from worldbake._cli import main

if __name__ == "__main__":  # tile workers import this module
    main()
