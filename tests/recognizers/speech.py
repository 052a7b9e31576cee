import subprocess


def speak(flite, text, path, voice="rms"):
    subprocess.run([flite, "-voice", voice, "-t", text, "-o", path], check=True)
    return path
